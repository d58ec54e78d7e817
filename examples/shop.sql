-- The shop that the example pipelines read. `waltide demo` loads it by itself.
create table products (
  id int primary key,
  name text not null,
  price numeric(8, 2) not null,
  stock int not null
);

create table customers (
  id int primary key,
  name text not null,
  address text not null
);

create table orders (
  id bigint generated always as identity primary key,
  customer_id int not null references customers,
  total numeric(10, 2) not null,
  status text not null default 'new',
  placed_at timestamptz not null default now()
);

create table order_items (
  order_id bigint references orders,
  product_id int references products,
  quantity int not null,
  primary key (order_id, product_id)
);

-- PostgreSQL then logs the whole old row of each change, so Waltide need not keep a copy of these tables to know it.
alter table products replica identity full;
alter table orders replica identity full;
alter table order_items replica identity full;

insert into products values (1, 'Mug', 4.50, 12), (2, 'Teapot', 19.00, 16), (3, 'Salt & pepper set', 7.25, 24);
insert into customers values (1, 'Ann', '3 Mill Lane, York'), (2, 'Ben', '18 Quay Street, Bristol');
