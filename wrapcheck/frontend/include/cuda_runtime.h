#pragma once
// The device side is built into NVRTC. Under nvcc this header also brings these in.
#include <climits>
#include <cmath>
#include <cstdint>
