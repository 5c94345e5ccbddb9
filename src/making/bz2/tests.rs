//! The `bzip2` crate is the judge. `REA6_FUZZ_ROUNDS` lengthens the seeded runs.

use std::{
    io::{self, Read, Write},
    process::Command,
};

use super::Decoder;
use crate::testing::{damage, fuzz_rounds};

fn pack(data: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

fn pack_with(program: &str, data: &[u8]) -> Vec<u8> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(data).unwrap();
    let small_blocks = if program == "pbzip2" { "-b1" } else { "-1" };
    let output = Command::new(program).args(["-c", small_blocks]).arg(file.path()).output();
    let output = output.unwrap_or_else(|error| panic!("{program}: {error}; run `make setup`"));
    assert!(output.status.success());
    output.stdout
}

fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    reader.read_to_end(&mut data).map(|_| data)
}

fn unpack(packed: &[u8]) -> io::Result<Vec<u8>> {
    read_all(Decoder::new(packed, 4))
}

fn noise_and_runs(rng: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    let mut data = Vec::new();
    while data.len() < len {
        let run = if rng.u8(..) == 0 { rng.usize(..600) } else { 1 };
        data.extend(std::iter::repeat_n(rng.u8(..) & rng.u8(..), run));
    }
    data
}

#[test]
fn many_blocks_and_streams_are_all_read() {
    let data = noise_and_runs(&mut fastrand::Rng::with_seed(1), 3_000_000);
    assert_eq!(unpack(&pack(&data)).unwrap(), data);
    let (front, back) = data.split_at(1_234_567);
    let streams = [pack(b""), pack(front), pack(b""), pack(back), pack(b""), vec![0; 100]];
    assert_eq!(unpack(&streams.concat()).unwrap(), data);
}

#[test]
fn a_marker_inside_a_block_is_passed_over() {
    // A block lists the bytes that it uses as 16-bit maps. These bytes make the list a marker.
    let used: Vec<u8> =
        (0..48).filter(|bit| super::piece::BLOCK_MAGIC >> (47 - bit) & 1 == 1).collect();
    let data: Vec<u8> = used.iter().cycle().take(350_000).copied().collect();
    let packed = pack(&data);
    let mut splitter = super::Splitter::new(&packed[..]);
    let pieces = std::iter::from_fn(|| splitter.next_piece().unwrap()).count();
    assert_eq!(pieces, 1 + 2 * 4, "the header, and two pieces for each block");
    assert_eq!(unpack(&packed).unwrap(), data);
}

#[test]
fn every_cut_is_noticed() {
    let packed = pack(&noise_and_runs(&mut fastrand::Rng::with_seed(2), 1000));
    for len in 1..packed.len() {
        assert!(unpack(&packed[..len]).is_err(), "cut at {len}");
    }
}

#[test]
fn a_wrong_stream_checksum_is_noticed() {
    let mut packed = pack(b"weather");
    let in_checksum = packed.len() - 3;
    packed[in_checksum] ^= 1;
    assert!(unpack(&packed).unwrap_err().to_string().contains("stream's checksum"));
}

#[test]
fn damaged_files_of_three_packers_never_give_wrong_bytes() {
    let mut rng = fastrand::Rng::with_seed(3);
    for (program, len) in itertools::iproduct!(["bzip2", "lbzip2", "pbzip2"], [400, 330_000]) {
        let data = noise_and_runs(&mut rng, len);
        let packed = pack_with(program, &data);
        assert_eq!(unpack(&packed).unwrap(), data, "{program}");
        for _ in 0..fuzz_rounds() / if len > 1000 { 50 } else { 1 } {
            let damaged = damage(&mut rng, &packed);
            let judged = read_all(bzip2::read::MultiBzDecoder::new(&damaged[..]));
            match unpack(&damaged) {
                Ok(ours) => assert!(ours == data || ours.is_empty() || ours == judged.unwrap()),
                // No packer has set that bit since 1999, and in a short block it changes nothing.
                Err(error) if error.to_string().contains("randomised") => {}
                Err(error) => assert!(judged.is_err(), "{program}: refused a sound file: {error}"),
            }
        }
    }
}

#[test]
#[ignore = "needs the real data that REA6_SAMPLES names; run `make test-samples`"]
fn a_real_file_from_dwd() {
    let folder = std::env::var("REA6_SAMPLES").expect("REA6_SAMPLES is set");
    let packed = std::fs::read(format!("{folder}/dwd-icon-t2m.grib2.bz2")).unwrap();
    let judged = read_all(bzip2::read::MultiBzDecoder::new(&packed[..])).unwrap();
    assert_eq!(judged.len(), 5_898_409);
    assert!(unpack(&packed).unwrap() == judged);
}
