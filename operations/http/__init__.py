"""The step `http`, its connection type, and the transport that model connections use too."""
