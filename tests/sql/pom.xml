<!-- The Oracle grammar that Parse.java uses. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>redotap</groupId>
  <artifactId>sql-check</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-ddl-parser</artifactId>
      <version>3.7.1.Final</version>
    </dependency>
  </dependencies>
</project>
