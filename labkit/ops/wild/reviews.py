"""For each kernel of lesson 09, why the lines that a reviewer may pick are not the first to do harm."""

WHY_NOT = {
    "wild/a": {
        9: "This line adds `start` to a pointer, in 64 bits. `start` has gone wrong before it gets here.",
        12: "`c` counts the columns of one row, so it stays near 1,024.",
    },
    "wild/b": {
        3: "`total` is 3,900,000,000. That is too large for an `int`, but it fits in an `unsigned`.",
        7: "The product passes 2^31, but its factors are `unsigned`, and it stays below 2^32.",
        8: "`from` is at most `total - 1`, so the difference is never negative.",
    },
    "wild/c": {
        4: "There are only 65,536 threads, so `i` is small.",
        7: "This line only compares values that fit in an `int`.",
    },
    "wild/d": {
        5: "The cast comes before the product, so the product has 64 bits.",
        8: "`i`, `begin` and `end` all have 64 bits. `end` has gone wrong before it gets here.",
    },
    "wild/e": {
        4: "The last thread's number is just over 2^30, which fits in an `int`.",
        6: "The cast comes before the product, so the product has 64 bits. `i` has gone wrong before it.",
    },
    "wild/f": {
        3: "The cast comes before the product, so the index has 64 bits.",
        5: "This line wraps on purpose. It makes a hash, which is data and is never used as an index.",
        11: "The index `i` has 64 bits, and `h >> 24` fits in a byte.",
    },
    "wild/g": {
        6: "`x_stride` is a `long long`, so this product has 64 bits.",
        13: "This line only makes the block's threads wait for each other.",
    },
    "wild/h": {
        6: "`t` counts tiles, of which there are about two million. Its bound has gone wrong before this.",
        7: "Each tile starts inside `bytes`, so with the right `tiles` this product is less than `n`.",
    },
}
