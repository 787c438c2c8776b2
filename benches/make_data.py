"""Write the seeded, synthetic benchmark inputs.

usage: make_data.py DIR SCALE        SCALE 1 is about 1 GB of log

access.log     49 tab-separated fields, about 630 bytes a line, the shape of a carrier's web log.
               Counting from 1, fields 14, 15 and 30 are empty, field 5 is a cell with 1,000 values,
               and the URL is field 29 (field 27 when runs of tabs count as one).
knowledge.tsv  url, content: 200,000 rows, which know about 70% of the log's lines.
scores.tsv     name, score: 20 million rows over 1 million students.
pieces/        access.log again, in 10,000 files.
events.jsonl   2 million nested application events over one day; a tenth have their keys in another order.
traffic.csv    8 million rows of phone, a quoted site, bytes up and down, over 200,000 phones.
"""

import json
import random
import sys
from itertools import islice
from pathlib import Path

PIECES = 10_000
TOPICS = ["news", "sport", "video", "shopping", "travel", "新闻", "体育", "购物"]
AGENT = "Mozilla/5.0 (Linux; U; Android 4.1.2; zh-cn; Model-{} Build/JZO54K) AppleWebKit/534.30 Mobile Safari/534.30"


def line_halves(rng: random.Random) -> tuple[str, str]:
    """Return the fields after the cell and before the URL, and those after the URL."""
    before = [str(rng.getrandbits(rng.choice((8, 16, 32, 48)))) for _ in range(23)]
    before[8] = before[9] = ""
    before[21] = f"192.0.2.{rng.randrange(256)}"
    after = [str(rng.getrandbits(rng.choice((8, 16, 32, 48)))) for _ in range(20)]
    after[0] = ""
    after[1] = AGENT.format(rng.randrange(999))
    return "\t".join(before), "\t".join(after)


def event(rng: random.Random, second: int) -> str:
    """Return one line of an application's log."""
    user = rng.randrange(300_000)
    path = "/health" if rng.random() < 0.1 else f"/{rng.choice(TOPICS[:5])}/{int(rng.paretovariate(0.5)) % 50_000}"
    items: list[tuple[str, object]] = [
        ("ts", f"2016-09-30T{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}.{rng.randrange(1000):03}Z"),
        ("level", rng.choices(("debug", "info", "warn", "error"), (20, 70, 8, 2))[0]),
        ("client", f"10.{user >> 16}.{user >> 8 & 255}.{user & 255}"),
        ("req", {"method": rng.choices(("GET", "POST"), (9, 1))[0], "path": path, "agent": AGENT.format(user % 999)}),
        ("status", rng.choices((200, 304, 404, 500), (85, 10, 4, 1))[0]),
        ("ms", round(rng.expovariate(0.02), 2)),
        ("trace", f"{rng.getrandbits(64):016x}"),
    ]
    if rng.random() < 0.1:
        rng.shuffle(items)
    return json.dumps(dict(items), separators=(",", ":")) + "\n"


def main() -> None:
    folder = Path(sys.argv[1])
    scale = float(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(20160930)

    urls = [
        f"http://site{rng.randrange(5000)}.example.com/{rng.getrandbits(48):x}/page-{n}.html?ref={rng.getrandbits(24)}"
        for n in range(285_000)
    ]
    with (folder / "knowledge.tsv").open("w", encoding="utf-8") as out:
        for url in urls[:200_000]:
            out.write(f"{url}\t{rng.choice(TOPICS)}/{rng.choice(TOPICS)}-{rng.randrange(10_000)}\n")

    halves = [line_halves(rng) for _ in range(20_000)]
    lines = int(1_600_000 * scale)
    with (folder / "access.log").open("w", encoding="utf-8") as out:
        for n in range(lines):
            before, after = rng.choice(halves)
            second = 1374609560 + n // 500
            out.write(
                f"{second}.{n % 100:02}\t{second + 1}.{n % 97:02}\t{n}\t{n % 7}\tcell{rng.randrange(1000):03}"
                f"\t{before}\t{rng.choice(urls)}\t{after}\n"
            )

    (folder / "pieces").mkdir(exist_ok=True)
    with (folder / "access.log").open("rb") as log:
        for n in range(PIECES):
            count = lines * (n + 1) // PIECES - lines * n // PIECES
            (folder / "pieces" / f"{n:05}.log").write_bytes(b"".join(islice(log, count)))

    students = max(1, int(1_000_000 * scale))
    with (folder / "scores.tsv").open("w", encoding="utf-8") as out:
        for _ in range(int(20_000_000 * scale)):
            student = int(rng.random() * students)
            score = min(100, 35 + student * 7919 % 55 + int(rng.random() * 21))
            out.write(f"student{student:07}\t{score}\n")

    events = int(2_000_000 * scale)
    with (folder / "events.jsonl").open("w", encoding="utf-8") as out:
        out.writelines(event(rng, n * 86_400 // events) for n in range(events))

    with (folder / "traffic.csv").open("w", encoding="utf-8") as out:
        out.write("phone,site,up,down\n")
        for _ in range(int(8_000_000 * scale)):
            phone, site = int(rng.random() * 200_000), rng.getrandbits(12)
            out.write(f'p{phone:07},"Site {site}, Ltd",{rng.getrandbits(14)},{rng.getrandbits(20)}\n')


if __name__ == "__main__":
    main()
