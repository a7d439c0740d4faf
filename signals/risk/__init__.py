"""The risk model: second moments of stock-minus-index returns."""
