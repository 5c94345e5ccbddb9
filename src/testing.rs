//! What the seeded tests share.

#[path = "../examples/synth/encode.rs"]
pub mod encode;

/// How many damaged inputs to try.
pub fn fuzz_rounds() -> usize {
    std::env::var("REA6_FUZZ_ROUNDS").map_or(2000, |rounds| rounds.parse().unwrap())
}

/// A copy with a few flips, cuts or insertions.
pub fn damage(rng: &mut fastrand::Rng, sound: &[u8]) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..rng.usize(1..4) {
        // Headers and tables are at the front, and decide the most.
        let reach = if rng.bool() { bytes.len().min(200) } else { bytes.len() };
        let at = rng.usize(..reach);
        match rng.u8(..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, rng.u8(..)),
            2 => bytes[at] = 0,
            3 => bytes[at] = 0xff,
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
    bytes
}

/// The real grid, whose places are known from elsewhere.
pub static REA6: crate::grid::Grid = crate::dataset::REA6.grid;
