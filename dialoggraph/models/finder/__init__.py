"""The guesser behind `find`: it also models yes-or-no answers, asks, and takes a second look."""
