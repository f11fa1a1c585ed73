"""Running a bundle under qemu, on its target CPU and operating system."""
