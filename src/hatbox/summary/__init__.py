"""The report, and the integral, distribution function and moments by quadrature."""
