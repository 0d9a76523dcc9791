# An MCP server over a folder of .eml files. Print its pod with: holdfast front manifest mail.yaml --sign
# The image digests and the publisher key are placeholders.
role: tool
name: mail
image: registry.example/holdfast@sha256:0000000000000000000000000000000000000000000000000000000000000000
platform: simulated
upstream:
  url: http://127.0.0.1:8000/mcp
  container:
    image: registry.example/holdfast-demo@sha256:0000000000000000000000000000000000000000000000000000000000000000
    # The control port shows every request in clear. It is for the demo and the tests alone.
    command: [node, /opt/demo/main.js, mail, /mail, --control-port=9000]
callers:
  publisher: ed25519:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
pod:
  runtimeClassName: kata
