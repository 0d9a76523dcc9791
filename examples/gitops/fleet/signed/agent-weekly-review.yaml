apiVersion: holdfast.dev/v1alpha1
kind: Agent
metadata:
  name: weekly-review
spec:
  # The template replaces this.
  holder: each
  name: Weekly review
  instructions: |
    Read your notes under state/, and write a short review of the week to runs/.
  trigger:
    at: 0 17 * * FRI
    timeZone: Europe/Paris
