"""Target devices: profiles, the cross-compilation toolchain, emulation and deployment."""
