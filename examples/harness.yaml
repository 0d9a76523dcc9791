# The image digest and the publisher key are placeholders. `make demo` fills them in, then signs the file.
apiVersion: holdfast.dev/v1alpha1
kind: Harness
metadata:
  name: main
spec:
  replicas: 2
  maxWorkers: 4
  runtimeClassName: kata
  storage:
    size: 2Gi
  pod:
    resources:
      limits: { memory: 1536Mi }
  runtime:
    image: registry.example/holdfast-runtime@sha256:0000000000000000000000000000000000000000000000000000000000000000
    # Runs without TEE hardware, and protects nothing from the host.
    platform: simulated
    model:
      url: https://model:8443/v1
      name: scripted
      peer:
        publisher: ed25519:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
    tools:
      - name: mail
        url: https://mail:8443/mcp
        peer:
          publisher: ed25519:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
    limits:
      storage: 256Mi
