# ONNX Runtime has no build for Python 3.15 yet.
FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/idrl \
    && pip --python /opt/idrl/bin/python install --no-cache-dir .

FROM python:3.14-slim
COPY --from=build /opt/idrl /opt/idrl
ENV PATH=/opt/idrl/bin:$PATH
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
# It starts only with IDRL_API_KEYS set, or with --public after the image's name.
ENTRYPOINT ["idrl", "serve", "--host", "0.0.0.0"]
