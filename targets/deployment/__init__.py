"""Installing bundles on devices over ssh."""
