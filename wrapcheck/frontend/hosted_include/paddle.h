// Stands in for the headers of Paddle's core: tensors, contexts, types and checks. frontend/libraries.py
// lists them.
//
// The helpers that do index arithmetic, such as gpu_launch_config.h, are Paddle's own, from the user's copy.
#pragma once

#include "program.h"
#include "tensor/short_float.h"
#include "tensor/view.h"

#include "paddle/macros.h"

#include "paddle/ddim.h"
#include "paddle/types.h"

#include "paddle/tensor.h"

#include "paddle/context.h"
#include "paddle/functions.h"
