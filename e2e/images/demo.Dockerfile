# The scripted model, the mail server with its sample mail, and a third party's MCP server.
ARG BASE=node:24-bookworm-slim
FROM ${BASE}
RUN mkdir -p /opt/demo && echo '{"type": "module"}' >/opt/demo/package.json
COPY examples/mail /mail
COPY dist/demo /opt/demo
