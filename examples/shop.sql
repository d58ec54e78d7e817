-- The shop that the example pipelines read. `waltide demo` loads it by itself.
create table products (
  id int primary key,
  name text not null,
  price numeric(8, 2) not null,
  stock int not null
);

create table orders (
  id bigint generated always as identity primary key,
  product_id int not null references products,
  quantity int not null,
  total numeric(10, 2) not null,
  status text not null default 'new',
  placed_at timestamptz not null default now()
);

-- PostgreSQL then logs the whole old row of each change, so Waltide need not keep a copy of these tables to know it.
alter table products replica identity full;
alter table orders replica identity full;

insert into products values (1, 'Mug', 4.50, 12), (2, 'Teapot', 19.00, 16), (3, 'Salt & pepper set', 7.25, 24);
