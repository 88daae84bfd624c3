# A trial of everything on one machine. The passwords are no secret, so the ports are on loopback only.
#   docker compose --file deploy/compose.yaml up --build
name: redotap

services:
  oracle:
    image: gvenzl/oracle-free:23-faststart
    environment:
      ORACLE_PASSWORD: oracle
    volumes:
      - ./oracle/free.sql:/container-entrypoint-initdb.d/free.sql:ro
    ports: ["127.0.0.1:1521:1521"]
    healthcheck:
      # The database is open before the script has run, so wait for what the script makes.
      test: [CMD-SHELL, "echo 'SELECT status FROM orders WHERE 0 = 1;' | sqlplus -S -L shop/shop@localhost/FREEPDB1 | grep -q 'no rows'"]
      interval: 10s
      start_period: 10m

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "localhost:19092"]
      interval: 10s
      start_period: 2m

  registry:
    image: confluentinc/cp-schema-registry:8.0.0
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092
    ports: ["127.0.0.1:8081:8081"]
    depends_on:
      kafka: {condition: service_healthy}

  redotap:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      REDOTAP_ORACLE_CONNECT: oracle:1521/FREE
      REDOTAP_ORACLE_USER: C##REDOTAP
      REDOTAP_ORACLE_PASSWORD: redotap
      REDOTAP_ORACLE_PDBS: FREEPDB1
      REDOTAP_CAPTURE_INCLUDE: SHOP.*
      REDOTAP_KAFKA_BOOTSTRAP: kafka:19092
      REDOTAP_REGISTRY_URL: http://registry:8081
      REDOTAP_HTTP_TOKEN: trial
      REDOTAP_ON_STOP: stay
    ports: ["127.0.0.1:9464:9464"]
    stop_grace_period: 30s
    depends_on:
      oracle: {condition: service_healthy}
      kafka: {condition: service_healthy}
      registry: {condition: service_started}

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/redotap.json
    volumes:
      - ./grafana/provisioning/datasources.yaml:/etc/grafana/provisioning/datasources/redotap.yaml:ro
      - ./grafana/provisioning/dashboards.yaml:/etc/grafana/provisioning/dashboards/redotap.yaml:ro
      - ./grafana/redotap.json:/etc/dashboards/redotap.json:ro
    ports: ["127.0.0.1:3000:3000"]
