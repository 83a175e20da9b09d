"""Naming a kernel in PTX, as in C++."""

import pytest

from wrapcheck import Kernel, LabkitError, compile_kernel

ENTRIES = {
    "k<float>": "_Z1kIfEvPT_",
    "k<unsigned>": "_Z1kIjEvPT_",
    "ns::scale<long long,4,true>": "_ZN2ns5scaleIxLj4ELb1EEEvPKT_",
    "hidden": "_ZN12_GLOBAL__N_16hiddenEPf",
    "plain": "plain",
}


def entry(name):
    text = "".join(f".visible .entry {symbol}() {{ ret; }}\n" for symbol in ENTRIES.values())
    return compile_kernel(Kernel.from_text(text, name, file="k.ptx")).ptx().entry


@pytest.mark.parametrize(("name", "symbol"), ENTRIES.items())
def test_a_kernel_is_found_by_its_name_or_its_symbol(name, symbol):
    assert entry(name) == entry(symbol) == symbol


@pytest.mark.parametrize("name", ["scale", "scale< long long int, 4u, true >"])
def test_namespaces_arguments_and_spelling_may_differ(name):
    assert entry(name) == ENTRIES["ns::scale<long long,4,true>"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("k", "name one of: k<float>, k<unsigned int>"),
        ("k<double>", "no kernel named"),
        ("ale", "no kernel named"),
    ],
)
def test_another_instance_is_never_taken_in_its_place(name, message):
    with pytest.raises(LabkitError, match=message):
        entry(name)
