//! TLS, SASL and ACLs against a broker that enforces them.

use std::fs;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use redotap::kafka::{KafkaSink, Message, Seek, Sink, TopicSpec};
use redotap_sim::Options;
use tempfile::TempDir;

use crate::cluster::{Broker, free_ports, java};
use crate::deployment::{Deployment, ORDERS};
use crate::identity::{TokenEndpoint, certificates, token};

const TOKEN_LIFETIME: Duration = Duration::from_secs(10);

/// Each by how far its port lies above the broker's first.
#[derive(Clone, Copy)]
enum Listener {
    Tls = 2,
    MutualTls = 3,
    Sasl = 4,
}

struct Secured {
    broker: Arc<Broker>,
    port: u16,
    certificates: TempDir,
}

/// One test, so that the cases share a broker which is gone afterwards.
#[test]
fn every_way_of_logging_in_works_and_wrong_credentials_are_named() {
    let secured = &Secured::start();
    let cases = [
        Secured::tls,
        Secured::mutual_tls,
        Secured::passwords,
        Secured::a_rotated_password_is_picked_up,
        Secured::a_connector_outlives_its_tokens,
        Secured::idle_clients_outlive_the_token_in_a_file,
        Secured::the_documented_acls_suffice,
    ];
    std::thread::scope(|scope| {
        for case in cases {
            scope.spawn(move || case(secured));
        }
    });
}

impl Secured {
    fn start() -> Self {
        let (port, certificates) = (free_ports(), certificates());
        let names = ["PLAINTEXT", "CONTROLLER", "SSL", "MUTUAL", "SASL_SSL"];
        let listeners =
            Vec::from_iter(names.iter().zip(port..).map(|(name, port)| format!("{name}://127.0.0.1:{port}")));
        let (listeners, folder) = (listeners.join(","), certificates.path().display());
        let security = "org.apache.kafka.common.security";
        let settings = format!(
            "listeners={listeners}
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,MUTUAL:SSL,SASL_SSL:SASL_SSL
             ssl.keystore.type=PEM
             ssl.keystore.location={folder}/keystore.pem
             ssl.truststore.type=PEM
             ssl.truststore.location={folder}/ca.pem
             listener.name.mutual.ssl.client.auth=required
             sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
             listener.name.sasl_ssl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required user_admin=\"plain-secret\";
             listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={security}.scram.ScramLoginModule required;
             listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
             listener.name.sasl_ssl.oauthbearer.sasl.jaas.config={security}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\";
             connections.max.reauth.ms=5000
             authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
             super.users=User:ANONYMOUS;User:CN=redotap;User:admin;User:rotating"
        );
        Self { broker: Broker::on(port, settings.lines().map(|line| line.trim().into()).collect()), port, certificates }
    }

    fn file(&self, name: &str) -> String {
        self.certificates.path().join(name).display().to_string()
    }

    /// Runs one of Kafka's tools as a super user.
    fn tool(&self, name: &str, arguments: &str) {
        let line = format!("org.apache.kafka.tools.{name} --bootstrap-server {} {arguments}", self.broker.address());
        java(&Vec::from_iter(line.split_whitespace()));
    }

    fn set_password(&self, user: &str, mechanism: &str, password: &str) {
        let credential = format!("--add-config {mechanism}=[password={password}]");
        self.tool("ConfigCommand", &format!("--alter --entity-type users --entity-name {user} {credential}"));
    }

    fn site(&self, listener: Listener, properties: &[(&str, &str)]) -> Deployment {
        let mut site = Deployment::on(self.broker.clone(), Options::default(), "");
        let protocol = if matches!(listener, Listener::Sasl) { "SASL_SSL" } else { "SSL" };
        site.set("kafka.bootstrap", format!("127.0.0.1:{}", self.port + listener as u16));
        for (name, value) in
            [("security.protocol", protocol), ("ssl.ca.location", &self.file("ca.pem"))].iter().chain(properties)
        {
            site.set(&format!("kafka.properties.{name}"), value);
        }
        site.sql(ORDERS);
        site
    }

    /// The password is in the file `password`.
    fn password_site(&self, mechanism: &str, user: &str, password: &str) -> Deployment {
        let properties = [("sasl.mechanism", mechanism), ("sasl.username", user), ("sasl.password.file", "password")];
        let site = self.site(Listener::Sasl, &properties);
        fs::write(site.path("password"), format!("{password}\n")).unwrap();
        site
    }

    fn tls(&self) {
        assert_streams(&self.site(Listener::Tls, &[]));
        assert_refused(
            &self.site(Listener::Tls, &[("ssl.ca.location", &self.file("stranger.pem"))]),
            "certificate verify failed",
        );
    }

    fn mutual_tls(&self) {
        let [own, strange] = ["redotap", "stranger"].map(|name| {
            let (certificate, key) = (self.file(&format!("{name}.pem")), self.file(&format!("{name}.key")));
            self.site(Listener::MutualTls, &[("ssl.certificate.location", &certificate), ("ssl.key.pem.file", &key)])
        });
        assert_streams(&own);
        assert_refused(&strange, "certificate");
    }

    fn passwords(&self) {
        assert_streams(&self.password_site("PLAIN", "admin", "plain-secret"));
        self.set_password("admin", "SCRAM-SHA-256", "scram-secret");
        assert_streams(&self.password_site("SCRAM-SHA-256", "admin", "scram-secret"));
        assert_refused(&self.password_site("SCRAM-SHA-256", "admin", "wrong-secret"), "Check the credentials");
    }

    fn a_rotated_password_is_picked_up(&self) {
        self.set_password("rotating", "SCRAM-SHA-512", "first-secret");
        let site = self.password_site("SCRAM-SHA-512", "rotating", "first-secret");
        let mut connector = site.start();
        site.insert_order(1);
        self.set_password("rotating", "SCRAM-SHA-512", "second-secret");
        connector.wait_for_state("retrying");
        site.insert_order(2);
        fs::write(site.path("password"), "second-secret").unwrap();
        site.assert_exact(&mut connector);
        assert!(!connector.log().contains("-secret"));
    }

    fn a_connector_outlives_its_tokens(&self) {
        let endpoint = TokenEndpoint::serve("admin", TOKEN_LIFETIME);
        let [mut site, wrong] = ["secret", "wrong-secret"].map(|secret| {
            let properties = [
                ("sasl.mechanism", "OAUTHBEARER"),
                ("sasl.oauthbearer.method", "oidc"),
                ("sasl.oauthbearer.token.endpoint.url", &endpoint.url),
                ("sasl.oauthbearer.client.id", "id"),
                ("sasl.oauthbearer.client.secret", secret),
                ("sasl.oauthbearer.scope", "kafka all"),
                ("sasl.oauthbearer.extensions", "logicalCluster=a,identityPoolId=b"),
            ];
            self.site(Listener::Sasl, &properties)
        });
        assert_refused(&wrong, "401");
        let mut connector = site.set("kafka.standby", true).start();
        let granted_at_start = endpoint.granted();
        sleep(2 * TOKEN_LIFETIME);
        site.insert_order(1); // its topic is made by the admin client, which has been idle
        site.assert_exact(&mut connector);
        assert!(endpoint.granted() > granted_at_start);
        assert!(!connector.log().contains("will try again") && !connector.log().contains("no longer the writer"));
    }

    fn idle_clients_outlive_the_token_in_a_file(&self) {
        let (path, topic) = (self.file("token"), "tokens");
        let (current, next) = (path.clone(), self.file("next-token"));
        let rotate =
            move || fs::write(&next, token("admin", TOKEN_LIFETIME)).and_then(|()| fs::rename(&next, &current));
        let settings = format!(
            "[kafka]\nbootstrap = '127.0.0.1:{}'\n[kafka.properties]\nsecurity.protocol = 'SASL_SSL'\nssl.ca.location = '{}'
             sasl.mechanism = 'OAUTHBEARER'\nsasl.oauthbearer.token.file = '{path}'",
            self.port + Listener::Sasl as u16,
            self.file("ca.pem"),
        );
        rotate().unwrap();
        let (_keeps_rotating, stop) = redotap::shutdown::Shutdown::new();
        std::thread::spawn(move || while !stop.interrupts(Duration::from_secs(1)) && rotate().is_ok() {});
        let mut sink = KafkaSink::new(&redotap_rig::config(&settings).unwrap().kafka, topic).unwrap();
        sink.fence().unwrap();
        for (round, idle) in [(1, Duration::ZERO), (2, 2 * TOKEN_LIFETIME)] {
            sleep(idle);
            sink.ensure(&TopicSpec { name: topic.into(), partitions: 1, config: Default::default() }).unwrap();
            sink.send(&Message { topic, partition: 0, key: None, value: Some(b"a"), ..Message::default() }).unwrap();
            sink.commit().unwrap();
            let mut offsets = vec![];
            let mut each = |received: redotap::kafka::Received| {
                offsets.push(received.offset);
                Ok(true)
            };
            sink.read(topic, 0, Seek::FIRST, &mut each).unwrap();
            assert_eq!(offsets.len(), round);
        }
    }

    /// Each rule of the page is added only once the lack of it has been reported.
    fn the_documented_acls_suffice(&self) {
        let page = include_str!("../../docs/security.md").replace("\\\n", "");
        let mut rules =
            page.lines().filter_map(|line| line.strip_prefix("kafka-acls.sh --bootstrap-server \"$BROKER\""));
        self.set_password("redotap", "SCRAM-SHA-512", "acl-secret");
        let mut site = self.password_site("SCRAM-SHA-512", "redotap", "acl-secret");
        let prefix = site.prefix.clone();
        let mut allow_next = || self.tool("AclCommand", &rules.next().unwrap().replace("$PREFIX", &prefix));

        assert_refused(&site, "Topic authorization failed");
        allow_next();
        assert_refused(&site, "Transactional Id authorization failed");
        allow_next();
        assert_streams(&site);

        site.set("kafka.standby", true);
        site.run(&["run", "--on-stop", "exit"]).assert_fails(1, "Allow Read on groups");
        allow_next();
        site.insert_order(2);
        site.assert_exact(&mut site.start());
        assert_eq!(rules.next(), None);
    }
}

/// Uses every kind of client: admin, producer and consumer.
#[track_caller]
fn assert_streams(site: &Deployment) {
    site.run(&["check"]).success();
    site.start().terminate().success();
    site.insert_order(1);
    site.assert_exact(&mut site.start());
    assert_eq!(site.run(&["tail"]).json_lines().len(), 1);
}

#[track_caller]
fn assert_refused(site: &Deployment, finding: &str) {
    let outcome = site.run(&["check"]);
    assert!(outcome.code == Some(1) && outcome.stdout.contains(finding), "expected `{finding}`: {outcome:?}");
    assert!(!format!("{outcome:?}").contains("-secret"), "{outcome:?}");
}
