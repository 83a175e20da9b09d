"""What is expected of the right kernels in cases/, hard/, reasoned/ and reports/, and of any report."""

import labkit
from labkit import views
from wrapcheck import words

# The right kernels that are not clean as they stand. Each has the lines that are asked about, and the kinds
# of what is still open once those lines are marked. With no kinds, the marks make it clean.
NOT_CLEAN = {
    "byte_codes": ([10], set()),
    "clean_hash_noise": ([5, 8, 10], {"wrap"}),
    "even_split": ([], {"wrap", "other"}),
    "fib_sketch": ([8], set()),
    "hash_probe": ([7], set()),
    "i16_level_span": ([], {"other"}),
    "int4_pack": ([4], set()),
    "magic_divmod": ([10], set()),
    "mask_round_down": ([5], set()),
    "pack_nibbles": ([4], set()),
    "pack_pair": ([3, 4, 5], set()),
    "packed_best": ([9], {"wrap", "other"}),
    "philox_dropout": ([5, 6, 8, 9, 10], set()),
    "reverse_unsigned": ([3], set()),
    "ring_drain": ([6, 9, 11], set()),
    "sentinel_search": ([], {"wrap"}),
    "sequence_window": ([2, 3], set()),
}


def asked(report):
    """The lines that a report asks about. It must not be a bug."""
    assert report.verdict != "bug", views.text(report)
    return sorted({finding.line for finding in report.findings})


def kinds(report):
    return {entry.kind for entry in report.unproved}


def assert_proved(report):
    assert (report.verdict, report.evidence.proved, report.unproved) == ("clean", True, ()), views.text(
        report
    )


def assert_bug(report, line):
    assert report.verdict == "bug", views.text(report)
    assert (report.findings[0].line, report.findings[0].question) == (line, False), views.text(report)


def assert_open(report, *open_kinds):
    """It is inconclusive with no finding, and it says what to do."""
    assert (report.verdict, report.findings) == ("inconclusive", ()), views.text(report)
    assert kinds(report) == set(open_kinds), views.text(report)
    assert words.next_steps(report)


def check_right_kernel(path, **options):
    """Checks a `fixed` kernel against NOT_CLEAN. Returns the report with any marks and allowance."""

    def check(**more):
        return labkit.check_kernel(path, path.with_name("launch.json"), **options, **more)

    lines, still_open = NOT_CLEAN.get(path.parent.name, ([], set()))
    report = check()
    assert asked(report) == lines
    if lines:
        report = check(wraps=lines)
    if still_open:
        assert_open(report, *still_open)
        report = check(wraps=lines, allow_unproved=True)
    assert (report.verdict, report.evidence.proved) == ("clean", not still_open), views.text(report)
    return report
