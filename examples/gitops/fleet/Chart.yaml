apiVersion: v2
name: fleet
description: One Harness, its Holders, and each signed Agent for each of them
version: 1.0.0
