apiVersion: v2
name: paddockd
description: Paddock's agent server, on PostgreSQL, with a Pod for each sandbox
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
