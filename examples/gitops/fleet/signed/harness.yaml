# The digest, the measurement and the publisher key are placeholders.
apiVersion: holdfast.dev/v1alpha1
kind: Harness
metadata:
  name: main
spec:
  replicas: 3
  holdersPerPod: 200
  runtimeClassName: kata-qemu-snp
  runtime:
    image: registry.example/holdfast-runtime@sha256:0000000000000000000000000000000000000000000000000000000000000000
    platform: snp
    guests:
      - snp:
          measurement: '000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000'
    model:
      url: https://model.ai:8443/v1
      name: qwen3-32b
      contextWindow: 40960
      peer:
        publisher: ed25519:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
