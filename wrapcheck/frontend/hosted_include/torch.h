// Stands in for PyTorch's headers: those of torch/, ATen/, c10/ and THC/, and pybind11's.
//
// The integer types decide the verdict, so each function has the signature that it has in PyTorch.
// tests/wrapcheck/check/test_torch_signatures.py compares them with an installed PyTorch's.
#pragma once

#include "program.h"
#include "tensor/short_float.h"
#include "tensor/view.h"

#include "torch/macros.h"
#include "torch/types.h"

#include "torch/accessors.h"
#include "torch/tensor.h"

#include "torch/cuda.h"
#include "torch/dispatch.h"
#include "torch/functions.h"

namespace torch {
using namespace at;
constexpr auto kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr auto kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr auto kU8 = kByte, kI32 = kInt, kI64 = kLong, kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
using Dtype = ScalarType;
struct NoGradGuard {};
}

#include "torch/bindings.h"
