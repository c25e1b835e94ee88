#pragma once
// A version from before programmatic dependent launch.
