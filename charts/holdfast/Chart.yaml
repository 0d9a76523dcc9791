apiVersion: v2
name: holdfast
description: Runs people's AI agents in confidential-VM pods
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.31.0-0'
keywords: [agents, confidential-computing, operator]
