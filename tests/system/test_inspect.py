"""The table reader, through `reservoir inspect`."""
import io
import struct

import numpy as np
import pytest
import scipy.io

from lab import DATA, as_options, needs_data, reservoir, reservoir_json

VALUES = np.round(np.random.default_rng(1).normal(size=(60, 3)), 4)


def inspect(path, *settings, **options):
    return reservoir_json("inspect", path, *as_options(settings), **options)


def refusal(path, *settings):
    return reservoir("inspect", path, *as_options(settings), status=2).stderr


def names(report):
    return [column["name"] for column in report["columns"]]


def assert_holds(report, values):
    columns = [column for column in report["columns"] if column["min"] is not None]
    values = np.asarray(values, dtype=float)
    assert report["rows"] == len(values)
    assert [column["min"] for column in columns] == list(np.nanmin(values, axis=0))
    assert [column["max"] for column in columns] == list(np.nanmax(values, axis=0))
    assert [column["mean"] for column in columns] == pytest.approx(np.nanmean(values, axis=0))


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path
    return write


def rows(values, form="{},{},{}\n", beside=(), after=""):
    """`beside` starts the first rows, and `after` the rest."""
    starts = list(beside) + [after] * len(values)
    return "".join(start + form.format(*row) for start, row in zip(starts, values))


def commas(text):
    return text.replace(".", ",")


ABC, UNNAMED = ["a", "b", "c"], ["0", "1", "2"]
PREAMBLE = "Model,DPO\nFirmware,1.2.3\n\nRecord Length,60\nGain,1.0,2.0,3.0,4.0\nLabel,,\n"
FORMS = {
    "no header": (rows, UNNAMED),
    "byte order mark": (lambda v: "\ufeffa,b,c\r\n" + rows(v, "{},{},{}\r\n"), ABC),
    "padded with empty rows": (lambda v: "a,b,c\n,,\n" + rows(v) + ",,\n" * 50, ABC),
    "carriage returns": (lambda v: "a,b,c\r" + rows(v, "{},{},{}\r"), ABC),
    "no last line ending": (lambda v: "a,b,c\n" + rows(v).strip(), ABC),
    "ragged preamble": (lambda v: PREAMBLE + "a,b,c\n" + rows(v), ABC),
    "preamble and no names": (lambda v: "Model,DPO\nPoints,60\n" + rows(v), UNNAMED),
    "padded title": (lambda v: "Run 7,,\n,,\n" + rows(v) + ",,\n", UNNAMED),
    "settings in the units row": (
        lambda v: "a,b,c,Start,Increment,\nSequence,Volt,Volt,-3e-3,5e-6,\n"
        + rows(v, "{},{},{},\n"), ABC),
    "settings beside the data": (
        lambda v: rows(v, "{},  {},{},\n", ["Record Length,6.0e+01,,", "Source,CH1,,"], ",,,"),
        UNNAMED),
    "quoted settings beside the data": (
        lambda v: rows(v, beside=['"Record Length",60,"Points",', '"Step",1e-8,s,'], after='"",,,'),
        UNNAMED),
    "numbered channels": (
        lambda v: "x-axis,1,4\nsecond,Volt,Volt\n" + rows(v, "{:+.4E},{:+.4E},{:+.4E}\n"),
        ["x-axis", "1", "4"]),
    "only numbered channels": (lambda v: "1,2,4\nVolt,Volt,Volt\n" + rows(v), ["1", "2", "4"]),
    "pandas": (lambda v: "0,1,2\n" + rows(v), UNNAMED),
    "wavelengths": (lambda v: "u,500,600\n" + rows(v), ["u", "500", "600"]),
    "tabs and a blank row under the units": (
        lambda v: "a\tb 1\tc\n(ms)\t(V)\t(mV)\n\n" + rows(v, "{}\t{}\t{}\n"), ["a", "b 1", "c"]),
    "three-digit exponents": (
        lambda v: rows(v, "{:.5e},{:.5e},{:.5e}\n").replace("e-0", "e-00"), UNNAMED),
    "decimal commas": (lambda v: "a;b;c\n" + commas(rows(v, "{};{};{}\n")), ABC),
    "decimal commas and tabs": (lambda v: commas(rows(v, "{}\t{}\t{}\n")), UNNAMED),
    "quoted decimal commas": (lambda v: "a,b,c\n" + commas(rows(v, '"{}","{}","{}"\n')), ABC),
    "aligned": (lambda v: "a (s)    b (V)  c\n" + rows(v, "{:10} {:10} {:10} \n"),
                ["a (s)", "b (V)", "c"]),
    "names in a comment": (
        lambda v: "% Made 2024, 5 V\n% a, b, c\n" + rows(v, "{}, {}, {}\n"), ABC),
    "savetxt": (lambda v: "# a,b,c\n" + rows(v, "{:.18e} {:.18e} {:.18e}\n") + "# end\n", ABC),
    "separator hint": (lambda v: "sep=;\na;b;c\n" + rows(v, "{};{};{}\n"), ABC),
    "empty first column": (lambda v: ",a,b,c\n" + rows(v, ",{},{},{}\n"), ABC),
    "labelled preamble": (
        lambda v: '"Points",60,60,60\n"Trace",a,b,c\n"Unit",V,V,V\n' + rows(v, ",{},{},{}\n"),
        ["Trace"] + ABC),
    "unused comment column": (lambda v: "a\tb\tc\tComment\n" + rows(v, "{}\t{}\t{}\n"), ABC),
    "dates": (lambda v: "when,a,b,c\n" + rows(v, "2024-05-01 12:00:00,{},{},{}\n"), ["when"] + ABC),
    "no-break spaces": (
        lambda v: "a,b,c\n" + rows(v, "\u00a0 {}\u00a0\u00a0,{} \u202f,\u00a0{}\n"), ABC),
    "logger that quotes everything": (
        lambda v: '"Log"\n""\n"When","a","b","c","d"\n"","","V","",""\n'
        + rows(v, '"2020/01/01 00:00","{}","  {}","{}","",\n'), ["When"] + ABC + ["d"]),
    "a word among the units": (
        lambda v: '"When","a","b","c"\n"","SN1","V","raw"\n' + rows(v, "noon,{},{},{}\n"),
        ["When"] + ABC),
    "quoted names": (lambda v: '"a,1","b ""x""",c\n' + rows(v), ["a,1", 'b "x"', "c"]),
}


@pytest.mark.parametrize("length", [4, 60])
@pytest.mark.parametrize("form", FORMS)
def test_text_forms(save, form, length):
    write, expected_names = FORMS[form]
    report = inspect(save(write(VALUES[:length])))
    assert names(report) == expected_names
    assert_holds(report, VALUES[:length])


@pytest.mark.parametrize("cell", ["", "nan", "NaN", "NA", "#N/A", "#NV", '""', "-inf", "∞"])
@pytest.mark.parametrize("row", [0, 59])
def test_missing_cells_keep_their_row(save, cell, row):
    cells = VALUES.astype(object)
    cells[row, 0] = cell
    report = inspect(save("a,b,c\n" + rows(cells)))
    assert report["rows"] == 60
    assert [column["missing"] for column in report["columns"]] == [1, 0, 0]


@pytest.mark.parametrize("row", [0, 1, 30, 59])
@pytest.mark.parametrize("line, column", [("oops,1,2", 1), ("1,1.2.3,2", 2), ("1.5,2", 3),
                                          ("1,2,3,4", 4), ("#DIV/0!,1.5,2", 1),
                                          ("(0.5),1.5,(2)", 1)])
def test_a_bad_row_is_located(save, row, line, column):
    lines = rows(VALUES).splitlines()
    lines[row] = line
    assert f"data.csv:{row + 2}:{column}: " in refusal(save("a,b,c\n" + "\n".join(lines) + "\n"))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_lines_are_counted_across_reads(save, ending):
    text = "a,bb" + ending + ("1.5,2" + ending) * 200000 + "1.5,x" + ending
    assert "data.csv:200002:2: " in refusal(save(text))


@pytest.mark.parametrize("content, cause", [
    ("", "empty"),
    ("a,b\n", "no row of numbers"),
    ("a,b,c\n" + rows(VALUES) + "0.5,0.", "truncated"),
    ("a,b\n1,2\na,b\n5,6\n7,8\n", "data.csv:3:1"),
    ("a,b\n1,2,3\n4,5,6\n", "2 names"),
    ("3,25\n1,5\n7,75\n", "decimal: comma"),
    ("1,250\t2,500\n3,125\t4,000\n", "thousands"),
    ("a;b\n1,5;2,5\n1.234;3,5\n", "decimal mark"),
    ("a,b\n1,2\n".encode("utf-16")[:-1], "truncated"),
    (np.arange(100, dtype="<i2").tobytes(), "dtype"),
    (b"PK\3\4 and so on", "archive"),
    ("1.5," * 20000 + "1\n", "limit"),
    ("1" * (3 << 20), "limit"),
], ids=range(13))
def test_refusals_name_their_cause(save, content, cause):
    assert cause in refusal(save(content))


def test_keys_settle_what_is_ambiguous(save):
    path = save("3,25\n1,5\n7,75\n")
    assert_holds(inspect(path, "decimal=comma"), [[3.25], [1.5], [7.75]])
    assert_holds(inspect(path, "delimiter=comma"), [[3, 25], [1, 5], [7, 75]])
    assert_holds(inspect(path, "delimiter=comma", "skip_lines=1"), [[1, 5], [7, 75]])
    assert names(inspect(path, "delimiter=comma", "header=names")) == ["3", "25"]
    assert_holds(inspect(save("0,1,2\n.5,1,2\n"), "header=none"), [[0, 1, 2], [0.5, 1, 2]])


def test_evidence_settles_a_lone_comma(save):
    assert_holds(inspect(save("3,25\n-0,5\n")), [[3.25], [-0.5]])
    assert_holds(inspect(save("volts\n3,25\n1,5\n")), [[3.25], [1.5]])
    assert_holds(inspect(save("a,b\n3,25\n1,5\n")), [[3, 25], [1, 5]])
    assert_holds(inspect(save("0,25\n1,5\n2,7\n")), [[0, 25], [1, 5], [2, 7]])


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16(save, encoding):
    long = np.tile(VALUES, (200, 1))
    text = "\ufeffµ\t𝑥\tc\r\n" + rows(long, "{}\t{}\t{}\r\n")
    report = inspect(save(text.encode(encoding)))
    assert names(report) == ["µ", "𝑥", "c"]
    assert_holds(report, long)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("empty", [1, 20000])
def test_empty_rows_among_the_data_keep_their_place(save, delimiter, empty):
    text = "a,b\n" + "1.5,2\n" * 3 + ",\n" * empty + "3.5,4\n" * 3 + ",\n"
    report = inspect(save(text.replace(",", delimiter)))
    assert (report["rows"], report["columns"][0]["missing"]) == (6 + empty, empty)


def test_a_temperature_is_not_a_time(save):
    report = inspect(save("t (s),T (°C),T [K]\n" + rows(VALUES)))
    assert [column["kind"] for column in report["columns"]] == ["time", "number", "number"]


@pytest.mark.parametrize("blanks", [1, 200000])
def test_a_blank_line_in_a_single_column_is_ambiguous(save, blanks):
    path = save("a\n1\n" + "\n" * blanks + "3\n\n")
    assert "data.csv:3: a blank line" in refusal(path)
    assert_holds(inspect(path, "blank_lines=skip"), [[1], [3]])
    assert_holds(inspect(path, "blank_lines=missing"), [[1]] + [[np.nan]] * blanks + [[3]])
    assert inspect(save("a\n1\n3\n\n\n"))["rows"] == 2


@pytest.mark.parametrize("row", [0, 30])
@pytest.mark.parametrize("line", ["########,1.5,2", "####,####,####", "#WERT!,1.5,2", "#N/D,1.5,2",
                                  "#BRAK,-1.5,2", "#¡DIV/0!,1.5,2", "OVLD,OVLD,OVLD", "---,---,---",
                                  "Err,Err,Err"])
def test_a_row_without_readings_is_neither_comment_nor_heading(save, row, line):
    lines = rows(VALUES).splitlines()
    lines[row] = line
    assert f"data.csv:{row + 2}:1: " in refusal(save("a,b,c\n" + "\n".join(lines) + "\n"))


@pytest.mark.parametrize("cell, row", [("OVLD", 0), ("#REF!", 0), ("########", 1), ("---", 0)])
def test_nor_is_it_in_a_single_column(save, cell, row):
    lines = ["1.5", "2.5", "3.5"]
    lines[row] = cell
    assert f"data.csv:{row + 2}:1: " in refusal(save("a\n" + "\n".join(lines) + "\n"))


@pytest.mark.parametrize("header", ["", "a\u00a0b c\n"])
def test_no_break_spaces_part_cells_unless_they_mark_thousands(save, header):
    first = rows(VALUES[:1], "{}\u00a0{:e}\u202f\u00a0{}\n")
    assert_holds(inspect(save(header + first + rows(VALUES[1:], "{} {} {}\n"))), VALUES)
    assert "not a number" in refusal(save("1\u00a0234.5 1.5\n" + "0.5 1.5\n" * 5))


@pytest.mark.parametrize("first", ["1.5;2e-3;nan", "1.5 2.5 3.5", "1.5|2.5|3.5"])
def test_a_first_row_with_another_delimiter_is_no_preamble(save, first):
    assert "data.csv:2:1: " in refusal(save(f"a,b,c\n{first}\n" + rows(VALUES)))


def test_comments_stay_comments(save):
    lines = rows(VALUES).splitlines(keepends=True)
    remarks = "########\n#NOTE\n### 5 V\n#0.5,1,2\n# gain, 2, 3\n"
    report = inspect(save(remarks + "#T/K,U/V,I/A\n" + "".join([*lines[:9], remarks, *lines[9:]])))
    assert names(report) == ["T/K", "U/V", "I/A"]
    assert_holds(report, VALUES)


def test_data_line_settles_what_stands_above_the_data(save):
    report = inspect(save("a,b,c\nmbar,mbar,mbar\n---,---,---\n" + rows(VALUES)), "data_line=4")
    assert (names(report), report["columns"][0]["unit"]) == (ABC, "mbar")
    assert_holds(report, VALUES)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", "? i1 u1 <i2 >i2 <i4 >u4 >i8 <u8 <f2 >f2 <f4 >f4 >f8 g".split())
def test_npy_types(save, dtype, order):
    values = VALUES * 30 if np.dtype(dtype).kind in "if" else np.floor(abs(VALUES) * 30)
    array = values.astype(dtype, order=order)
    assert_holds(inspect(save(npy(array), "a.npy")), array)


@pytest.mark.parametrize("order", "CF")
def test_npy_shapes(save, order):
    long = np.random.default_rng(2).normal(size=(100000, 3)).copy(order)
    assert_holds(inspect(save(npy(long), "a.npy")), long)
    assert_holds(inspect(save(npy(long.T), "a.npy"), "transpose=true"), long)
    assert "transpose" in reservoir("inspect", save(npy(long.T), "a.npy")).stdout
    assert "transpose" in inspect(save(npy(VALUES.T), "a.npy"))["warning"]
    assert inspect(save(npy(VALUES), "a.npy"))["warning"] is None
    assert_holds(inspect(save(npy(VALUES[:, 0]), "a.npy")), VALUES[:, :1])
    assert_holds(inspect(save(npy(VALUES[:, None].copy(order)), "a.npy")), VALUES)
    both = (VALUES + 1j * VALUES[::-1] * 2).copy(order)
    assert_holds(inspect(save(npy(both), "a.npy")), both.copy("C").view(float))


@pytest.mark.parametrize("content, cause", [
    (npy(VALUES)[:-1], "truncated"),
    (npy(VALUES)[:50], "truncated"),
    (npy(np.array([[1], []], object)), "pickled"),
    (npy(np.zeros((0, 3))), "empty"),
    (npy(np.zeros(3, "f4,i2")), "records"),
    (npy(VALUES).replace(b"(60, 3), }" + b" " * 17, b"(6000000000000000000, 3), }"), "impossible"),
], ids=range(6))
def test_bad_npy(save, content, cause):
    assert cause in refusal(save(content, "a.npy"))


def test_raw_binary(save):
    array = (VALUES * 1000).astype(">i2")
    path = save(b"HEAD:" + array.tobytes(), "a.bin")
    assert_holds(inspect(path, 'dtype=">int16"', "channels=3", "skip_bytes=5"), array)
    assert "truncated" in refusal(path, "dtype=int16", "channels=3")


def test_pipes():
    assert_holds(inspect("-", input=npy(VALUES)), VALUES)
    assert_holds(inspect("-", input=rows(VALUES).encode()), VALUES)


@pytest.mark.parametrize("options", [{}, {"do_compression": True}, {"format": "4"}])
def test_matlab(tmp_path, options):
    path = tmp_path / "a.mat"
    target = (VALUES[:, 0] * 100).astype("i2")
    scipy.io.savemat(path, {"rate": 1e6, "X": VALUES, "y": target}, **options)
    report = inspect(path)
    assert names(report) == ["X[0]", "X[1]", "X[2]", "y"]
    assert_holds(report, np.column_stack([VALUES, target]))
    assert "rate" in report["warning"]

    path.write_bytes(path.read_bytes()[:-20])
    assert "truncated" in refusal(path)

    scipy.io.savemat(path, {"X": VALUES.T, "mask": [1.0, 2.0]}, **options)
    assert [array["shape"] for array in inspect(path)["arrays"]] == [[3, 60], [1, 2]]
    assert_holds(inspect(path, "variables=X", "transpose=true"), VALUES)


def test_a_matlab_object_is_refused(save):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def variable(kind, *parts):
        return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))

    table = variable(17, *(element(1, word) for word in (b"results", b"MCOS", b"table")))
    insides = variable(9, element(5, struct.pack("<2i", 1, 96)), element(1, b""),
                       element(2, bytes(range(96))))
    head = b"MATLAB 5.0 MAT-file".ljust(116) + struct.pack("<Q", 128 + len(table)) + b"\0\1IM"
    assert "table2array" in refusal(save(head + table + insides, "a.mat"))


@needs_data
@pytest.mark.parametrize("name, skip, first", [
    ("rigol_ds2072a", 2, "X"), ("moku_go", 10, "Time (s)"), ("rohde_schwarz_rtp", 0, "0")])
def test_oscilloscope_exports(name, skip, first):
    path = DATA / "scope" / f"{name}.csv"
    report = inspect(path)
    assert names(report)[0] == first
    columns = range(2 if skip == 0 else 3)
    assert_holds(report, np.loadtxt(path, delimiter=",", skiprows=skip, usecols=columns))
