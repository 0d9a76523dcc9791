# The key is a placeholder for the one that `holdfast wallet init` prints.
apiVersion: holdfast.dev/v1alpha1
kind: Holder
metadata:
  name: alice
spec:
  harness: main
  publicKey: ed25519:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
