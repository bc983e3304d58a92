"""How long files of awkward shapes take to open and to read."""

import polars as pl

from relnb.sources.connection import Request
from relnb.sources.files import Files
from tests.benchmarks.measure import best_of, prepared, print_table
from tests.sources.local import write_workbook


def table(rows, columns):
    number = pl.int_range(rows)
    return pl.select(
        (pl.format("Zoë {}", number) if place % 2 else number + place).alias(f"c{place}")
        for place in range(columns)
    )


def write_windows_csv(frame, path):
    path.write_text(frame.write_csv(separator=";"), "cp1252")


# Files, rows in each, columns, extension, writer.
SHAPES = {
    "1,000 CSV files": (1000, 100, 10, "csv", pl.DataFrame.write_csv),
    "1,000 CSV files in Windows-1252": (1000, 100, 10, "csv", write_windows_csv),
    "1,000 Parquet files": (1000, 100, 10, "parquet", pl.DataFrame.write_parquet),
    "CSV, 5,000 columns": (1, 1000, 5000, "csv", pl.DataFrame.write_csv),
    "Parquet, 5,000 columns": (1, 1000, 5000, "parquet", pl.DataFrame.write_parquet),
    "Workbook, 200,000 rows": (1, 200_000, 10, "xlsx", write_workbook),
    "JSON, 200,000 rows": (1, 200_000, 10, "json", pl.DataFrame.write_json),
    "NDJSON, 200,000 rows": (1, 200_000, 10, "ndjson", pl.DataFrame.write_ndjson),
}


def folder_of(files, rows, columns, extension, write):
    def make(folder):
        frame = table(rows, columns)
        for number in range(files):
            write(frame, folder / f"t{number}.{extension}")

    return prepared(f"files-{files}-{rows}-{columns}-{extension}-{write.__name__}", make)


def measure(files, rows, *shape):
    folder = folder_of(files, rows, *shape)
    opened = Files(folder)
    requests = [Request(table=name, columns=("c0", "c1")) for name in opened.declare().tables]

    def read():
        pages = (page for request in requests for page in opened.pages(request))
        assert sum(page.frame.height for page in pages) == files * rows

    return [f"{best_of(1, job):.2f} s" for job in (lambda: Files(folder).declare(), read)]


if __name__ == "__main__":
    header = ["Input", "Open", "Read two columns"]
    print_table(header, [[name, *measure(*shape)] for name, shape in SHAPES.items()])
