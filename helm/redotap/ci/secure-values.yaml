# A wallet, SCRAM over mutual TLS with a private CA, an outside registry, and a closed network.
image:
  repository: registry.example.com/redotap
  pullSecrets: [registry-login]
config:
  oracle: {connect: PROD}
  capture: {include: [SHOP.*]}
  kafka:
    bootstrap: kafka.example.com:9093
    properties:
      security.protocol: SASL_SSL
      sasl.mechanism: SCRAM-SHA-512
      sasl.username: redotap
  registry: {url: "https://registry.example.com", user: redotap}
walletSecret: oracle-wallet
files:
  kafka:
    sasl.password.file: {secret: kafka-user, key: password}
    ssl.ca.location: {configMap: private-ca, key: ca.crt}
    ssl.certificate.location: {secret: kafka-user, key: tls.crt}
    ssl.key.location: {secret: kafka-user, key: tls.key}
  registry:
    password_file: {secret: schema-registry, key: password}
    ca_file: {configMap: private-ca, key: ca.crt}
  http:
    token_file: {secret: redotap-admin, key: token}
networkPolicy:
  enabled: true
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  egress:
    - to: [{ipBlock: {cidr: 192.0.2.0/24}}]
      ports: [{port: 2484}, {port: 9093}, {port: 443}]
