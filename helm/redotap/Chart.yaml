apiVersion: v2
name: redotap
description: Streams an Oracle database's committed changes into Kafka, exactly once
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [oracle, kafka, cdc, logminer]
