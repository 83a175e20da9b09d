// Stands for a library that the audit's snippets call and cannot change.
#pragma once
#include "labkit.cuh"

__device__ inline void vendor_sort(int count, Out sorted) { sorted = count; }
