"""The reviewer hours and the waiting that some settings come to."""
