#pragma once
#define __ONE __half
#define __TWO __half2
#define __TYPE "f16"
#define __NAMED(before, after) before##half##after
#include "sixteen_bits.h"

typedef __half half;
typedef __half2 half2;
__BUILTIN __half2 __halves2half2(__half low, __half high) { return {low, high}; }
__BUILTIN __half2 __half2half2(__half both) { return {both, both}; }
