//! A shop that takes, ships and cancels orders, changes its mind, and after a while adds a column.

use std::time::Duration;

use redotap::shutdown::Shutdown;
use redotap_rig::Rig;
use redotap_sim::{Database, Session};

pub const TABLES: [&str; 2] = ["PRODUCTS", "ORDERS"];

pub struct Shop(Session);

impl Shop {
    pub fn open(database: &Database) -> Self {
        let session = database.application("SHOP", &database.containers()[0]);
        Rig::run_in(
            &session,
            "CREATE TABLE products (id NUMBER(9) PRIMARY KEY, name VARCHAR2(40), stock NUMBER(9));
             CREATE TABLE orders (id NUMBER(9) PRIMARY KEY, product NUMBER(9), total NUMBER(9,2), state VARCHAR2(9));
             INSERT INTO products VALUES (1, 'Teapot', 5000);
             INSERT INTO products VALUES (2, 'Crème brûlée torch', 5000);
             COMMIT",
        );
        Self(session)
    }

    pub fn trade(&self, closing: &Shutdown) {
        let mut random = fastrand::Rng::with_seed(1);
        for id in (1..).take_while(|_| !closing.interrupts(Duration::from_millis(700))) {
            let (product, cents, earlier) = (random.u8(1..=2), random.u32(500..9000), id - 2);
            let order = format!(
                "INSERT INTO orders (id, product, total, state) VALUES ({id}, {product}, {cents} * 0.01, 'new');
                 UPDATE products SET stock = stock - 1 WHERE id = {product}"
            );
            let statements = match id % 6 {
                _ if id == 15 => "ALTER TABLE orders ADD (note VARCHAR2(40))".into(),
                0 => format!("DELETE FROM orders WHERE id = {earlier}; COMMIT"),
                3 => format!("UPDATE orders SET state = 'shipped' WHERE state = 'new' AND id <= {earlier}; COMMIT"),
                5 => format!("{order}; ROLLBACK"),
                _ => format!("{order}; COMMIT"),
            };
            Rig::run_in(&self.0, &statements);
        }
    }
}
