//! Whatever makes a file's bytes, no file passes its limit, files are nearly full, and together they hold the input.

use fastrand::Rng;

use super::duckdb::query;
use super::{decompress, job};
use crate::support::{Folder, fixture};

const MIB: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
enum Format {
    Plain,
    Csv,
    JsonArray,
    Trailer,
    Parquet,
}

/// Lines of two fields, in stretches that compress very well or hardly at all, so that no ratio can be relied on.
fn lines(random: &mut Rng, size: usize, longest: usize) -> String {
    let mut text = String::new();
    while text.len() < size {
        let (repetitive, stretch_end) = (random.u8(..4) == 0, text.len() + random.usize(1..size / 8));
        while text.len() < stretch_end {
            text += &format!("{}\t", text.len());
            text.extend((0..random.usize(1..longest)).map(|_| if repetitive { 'a' } else { random.alphanumeric() }));
            text.push('\n');
        }
    }
    text
}

impl Format {
    fn options(self) -> String {
        match self {
            Self::Plain => String::new(),
            Self::Csv => "--plugin csv -D csv.columns=offset,text".to_owned(),
            Self::JsonArray => format!("--plugin {}", fixture("json-array")),
            Self::Trailer => format!("--plugin {}", fixture("trailer")),
            Self::Parquet => "--plugin parquet -D parquet.types=1:int -D parquet.row-group-size=300KiB".to_owned(),
        }
    }

    /// The input's lines, from files whose framing is checked on the way.
    fn read_back(self, folder: &Folder) -> String {
        let texts = folder.tree("out").into_iter().map(|(name, stored)| decompress(&name, &stored));
        let texts = texts.map(|bytes| String::from_utf8(bytes).unwrap());
        match self {
            Self::Plain => texts.collect(),
            Self::Csv => texts.map(|text| text.strip_prefix("offset,text\n").unwrap().replace(',', "\t")).collect(),
            Self::JsonArray => texts
                .map(|text| text.strip_prefix('[').unwrap().strip_suffix(']').unwrap().replace(',', "\n") + "\n")
                .collect(),
            Self::Trailer => texts.map(without_trailer).collect(),
            Self::Parquet => {
                let rows = query(folder, "select concat(field1, chr(9), field2, chr(10)) from 'out/*.parquet'");
                rows.as_array().unwrap().iter().map(|row| row[0].as_str().unwrap()).collect()
            }
        }
    }
}

fn without_trailer(mut text: String) -> String {
    let trailer = text.split_off(text.rfind("records=").unwrap());
    assert_eq!(trailer, format!("records={} crc32={:08x}\n", text.lines().count(), crc32fast::hash(text.as_bytes())));
    text
}

/// Returns the size of the smallest file but the last.
fn check(format: Format, compression: &str, limit: usize, input: &str, random: &mut Rng) -> usize {
    let resources =
        format!("--threads {} --split-size {}", random.u8(1..4), random.usize(input.len() / 6..input.len()));
    let options = format!("--plugin rotate -D rotate.size={limit} {} {compression} {resources}", format.options());
    let folder = job(&options, input);
    let sizes: Vec<_> = folder.tree("out").values().map(Vec::len).collect();
    assert!(sizes.len() > 1 && sizes.iter().all(|&size| size <= limit), "{options}: {sizes:?}");
    assert!(format.read_back(&folder) == input, "{options}: the files do not join up to the input");
    *sizes[..sizes.len() - 1].iter().min().unwrap()
}

fn holds(seed: u64, format: Format, compression: &str, percent_full: usize) {
    let random = &mut Rng::with_seed(seed);
    for limit in [4096, random.usize(1000..4096), random.usize(4096..100_000)] {
        check(format, compression, limit, &lines(random, 12 * limit, limit / 8), random);
    }
    for longest in [200, MIB / 101] {
        let limit = random.usize(MIB..MIB * 5 / 4);
        let smallest = check(format, compression, limit, &lines(random, 5 * limit, longest), random);
        assert!(smallest * 100 >= limit * percent_full, "a file of {smallest} bytes, under a limit of {limit}");
    }
}

#[test]
fn for_plain_lines() {
    holds(1, Format::Plain, "", 90);
}

#[test]
fn with_a_header() {
    holds(2, Format::Csv, "", 90);
}

#[test]
fn with_a_header_a_trailer_and_bytes_between_records() {
    holds(3, Format::JsonArray, "", 90);
}

#[test]
fn with_gzip() {
    holds(4, Format::Csv, "--compress gzip", 90);
}

#[test]
fn with_zstd() {
    holds(5, Format::JsonArray, "--compress zstd", 90);
}

#[test]
fn with_a_checksum_trailer() {
    holds(6, Format::Trailer, "", 90);
}

#[test]
fn for_parquet() {
    holds(7, Format::Parquet, "", 70);
}

#[test]
fn for_parquet_with_a_large_footer() {
    let random = &mut Rng::with_seed(8);
    let mut row = |width| (0..width).map(|_| random.u32(..).to_string()).collect::<Vec<_>>().join("\t") + "\n";
    let input: String = (0..1500).map(|index| row(150 + index / 10)).collect();
    let folder = job("--plugin rotate -D rotate.size=1MiB --plugin parquet", input);
    let sizes: Vec<_> = folder.tree("out").values().map(Vec::len).collect();
    assert!(sizes.len() > 2 && sizes.iter().all(|&size| size <= MIB), "{sizes:?}");
    assert!(sizes[..sizes.len() - 1].iter().all(|&size| size >= MIB * 7 / 10), "{sizes:?}");
    assert_eq!(query(&folder, "select count(*) from 'out/*.parquet'")[0][0], 1500);
}

#[test]
fn a_record_over_the_limit_gets_a_file_of_its_own() {
    let mut random = Rng::with_seed(9);
    let input = format!("1\ta\n2\t{}\n3\tc\n", (0..5000).map(|_| random.alphanumeric()).collect::<String>());
    for format in [Format::Plain, Format::Csv, Format::Trailer, Format::Parquet] {
        let folder = job(&format!("--plugin rotate -D rotate.size=4KiB {}", format.options()), &input);
        assert_eq!(folder.names("out").len(), 3, "{format:?}");
        assert_eq!(format.read_back(&folder), input);
    }
}
