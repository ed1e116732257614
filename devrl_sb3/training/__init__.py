"""What every algorithm shares: settings, saving and loading, development, callbacks and memories."""
