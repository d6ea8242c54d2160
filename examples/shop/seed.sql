CREATE TABLE products (name text PRIMARY KEY, reviews integer NOT NULL);
CREATE TABLE reviews (
    id serial PRIMARY KEY,
    product text NOT NULL REFERENCES products,
    stars integer NOT NULL CHECK (stars BETWEEN 1 AND 5)
);

INSERT INTO products VALUES ('tea', 1), ('mug', 0), ('kettle', 0);
INSERT INTO reviews (product, stars) VALUES ('tea', 5);
