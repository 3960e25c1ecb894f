"""Lists the inputs, models and permissions that the user can choose among."""
