//! Open transactions hold every column as it was mined, masked or not. So what goes to disk is encrypted,
//! with a key that never leaves this process.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use ctr::cipher::{KeyIvInit, StreamCipher};

static KEY: LazyLock<[u8; 16]> = LazyLock::new(|| {
    let mut key = [0; 16];
    getrandom::fill(&mut key).expect("the system gives random numbers");
    key
});

/// Returns the number that `decrypt` needs. No two calls use the same.
pub fn encrypt(bytes: &mut [u8]) -> u64 {
    static NONCES: AtomicU64 = AtomicU64::new(0);
    let nonce = NONCES.fetch_add(1, Ordering::Relaxed);
    decrypt(nonce, bytes);
    nonce
}

pub fn decrypt(nonce: u64, bytes: &mut [u8]) {
    let counter = (u128::from(nonce) << 64).to_be_bytes();
    ctr::Ctr64BE::<aes::Aes128>::new(&(*KEY).into(), &counter.into()).apply_keystream(bytes);
}
