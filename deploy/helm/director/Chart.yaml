apiVersion: v2
name: director
description: Keeps search indexes and MongoDB collections true to their sources
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
