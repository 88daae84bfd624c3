image:
  repository: registry.example.com/redotap
config:
  oracle: {connect: "db.example.com:1521/ORCL", user: REDOTAP}
  capture: {include: [APP.*]}
  kafka: {bootstrap: "kafka.example.com:9092"}
files:
  oracle:
    password_file: {secret: oracle, key: password}
