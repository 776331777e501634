#pragma once

// The whole library. It prints nothing and keeps no settings, and any of its functions may be
// called from several threads at once.

#include "sparsegs/execution.hpp"
#include "sparsegs/fit.hpp"
#include "sparsegs/grm.hpp"
#include "sparsegs/identity.hpp"
#include "sparsegs/inputs.hpp"
#include "sparsegs/mixture.hpp"
#include "sparsegs/network.hpp"
#include "sparsegs/pedigree.hpp"
#include "sparsegs/records.hpp"
#include "sparsegs/solver.hpp"
