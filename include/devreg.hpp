// devreg for C++11: ownership, exceptions and lambdas over devreg.h, whose comments are the reference.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_HPP
#define DEVREG_HPP

#include "devreg.h"
#include "devreg/core.hpp"
#include "devreg/cubin.hpp"
#include "devreg/mapping.hpp"
#include "devreg/mcast.hpp"
#include "devreg/multicast.hpp"
#include "devreg/source.hpp"
#include "devreg/typed_registry.hpp"
#include "devreg/var.hpp"

#endif
