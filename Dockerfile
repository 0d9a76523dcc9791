# The holdfast executable, for the operator, the relay and fronts. Run `make build` first.
ARG BASE=node:24-bookworm-slim
FROM ${BASE}
RUN ln -s /opt/holdfast/bin/holdfast /usr/local/bin/holdfast && mkdir /opt/holdfast \
  && echo '{"type": "module"}' >/opt/holdfast/package.json
COPY bin /opt/holdfast/bin
COPY dist/cli /opt/holdfast/dist/cli
USER 65532:65532
ENTRYPOINT ["holdfast"]
