def total(prices, discount_percent):
    return sum(prices) - discount_percent
