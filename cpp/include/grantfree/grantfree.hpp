#pragma once

#include "grantfree/chi_square.hpp"
#include "grantfree/dimension.hpp"
#include "grantfree/instruction_set.hpp"
#include "grantfree/monitor.hpp"
#include "grantfree/phases.hpp"
#include "grantfree/prediction.hpp"
#include "grantfree/receiver.hpp"
