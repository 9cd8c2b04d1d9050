executable('live-bytes', 'live_bytes.cpp', dependencies: driver_dep, build_by_default: false)
