#pragma once
#include <cuda_fp16.h>
#define __ONE __nv_bfloat16
#define __TWO __nv_bfloat162
#define __TYPE "bf16"
#define __NAMED(before, after) before##bfloat16##after
#include "sixteen_bits.h"

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
__BUILTIN nv_bfloat162 __halves2bfloat162(nv_bfloat16 low, nv_bfloat16 high) { return {low, high}; }
__BUILTIN nv_bfloat162 __bfloat162bfloat162(nv_bfloat16 both) { return {both, both}; }
