// Stands for a library that the audit's snippets call and cannot change.
#pragma once
#include "labkit.cuh"

inline void vendor_sort(int count, int64_t& sorted) { sorted = count; }
