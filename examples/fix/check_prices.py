from prices import total

assert total([120, 80], 10) == 180, "10% off 200 should be 180"
