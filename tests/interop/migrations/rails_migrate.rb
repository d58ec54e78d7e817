# rails_migrate.rb URL NUMBER: has Active Record apply a shop's migrations up to that one, which counts from 1.

require 'active_record'

STEPS = [
  proc do
    create_table :products, id: :serial do |t|
      t.string :name, limit: 16, index: true
      t.integer :stock, null: false
      t.integer :version, null: false
    end
  end,
  proc { add_column :products, :price, :decimal, precision: 8, scale: 2, default: '4.50', null: false },
  proc { add_timestamps :products, default: -> { 'CURRENT_TIMESTAMP' } },
  proc { change_column :products, :name, :string, limit: 32 },
  proc { change_column :products, :price, :decimal, precision: 12, scale: 2 },
  proc { rename_column :products, :stock, :quantity },
  proc { rename_table :products, :articles },
  proc { change_column :articles, :name, :text },
  proc { change_column :articles, :id, :bigint },
  proc do
    create_table :makers
    add_reference :articles, :maker, foreign_key: true
  end,
  proc { remove_timestamps :articles }
].freeze

ActiveRecord::Base.establish_connection(ARGV[0])
migrations = STEPS.each_with_index.map do |step, index|
  Class.new(ActiveRecord::Migration[6.1]) { define_method(:up, &step) }.new("Step#{index + 1}", index + 1)
end
ActiveRecord::Migrator.new(:up, migrations, ActiveRecord::Base.connection.schema_migration, Integer(ARGV[1])).migrate
