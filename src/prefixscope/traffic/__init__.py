"""From a log's exchanges to requests in order of time, with sections found and sizes calibrated."""
